"""Why PhysioNet said no. Its 403 never gives the cause, so the cause is read from the project's page."""

import re

from datamgr.errors import AccessDeniedError, LoginNeededError, Requirement
from datamgr.sources import answers
from datamgr.store.holdings import AccountStanding

PHYSIONET = "physionet"
ORIGIN = "https://physionet.org"
CREDENTIALED_ONLY = "be a credentialed user"
HOW_TO_LOG_IN = "Run `datamgr login physionet`, or set both PHYSIONET_USERNAME and PHYSIONET_PASSWORD"

_ON_THE_PAGE = {
    "credentialing": CREDENTIALED_ONLY,
    "training": "complete required training",
    "dua": "sign the data use agreement",
    "review": "submit a request to the authors",
}
_CREDENTIALING = f"{ORIGIN}/settings/credentialing/"
_SUBMIT, _REPORTS = f"{ORIGIN}/settings/training/", f"{ORIGIN}/settings/certification/"
_TRAINING = {
    "under review": ("Your training report is still under review. Wait for PhysioNet, or see it", _REPORTS),
    "expired": ("Your training has expired. Submit a current report", _SUBMIT),
    "rejected": ("Your training report was rejected. Submit another", _SUBMIT),
}
_REVIEW = {
    "pending": "Your request is pending with the authors. Wait for their answer, or see it",
    "rejected": "The authors rejected your request. See it",
    "revoked": "The authors revoked your access. See your request",
}
_EMBARGO_END = re.compile(
    r"under embargo until\s?:? ((?:\w{3,9}\.? \d\d?,?|\d\d? \w{3,9}) \d{4}|[\d/-]{8,10})"
)


class Project:
    """The addresses of one version."""

    def __init__(self, slug: str, version: str) -> None:
        self.slug, self.version = slug, version
        self.files = f"{ORIGIN}/files/{slug}/{version}/"
        self.page = f"{ORIGIN}/content/{slug}/{version}/"
        self.latest = f"{ORIGIN}/content/{slug}/"
        self.agreement = f"{ORIGIN}/content/{slug}/view-dua/{version}/"
        self.signing = f"{ORIGIN}/sign-dua/{slug}/{version}/"
        self.requests = f"/request-access-status/{slug}/{version}/"

    def __str__(self) -> str:
        return f"{self.slug} {self.version}"


def closed_to_everyone(project: Project, section: str) -> AccessDeniedError | None:
    """A cause that no account can mend, and that the page therefore shows truly to any visitor."""
    url = project.page
    if "not available in your region" in section:
        code, text = "region", "PhysioNet does not make this project available in your region"
        advice = f"datamgr stops here. PhysioNet's notice is at {url}"
    elif "no longer available" in section:
        url = project.latest
        code, text = "withdrawn", "this version's files have been withdrawn and are no longer available"
        advice = f"Look for a newer version at {url}"
    elif "only available via a research environment" in section:
        code, text = "downloads_disabled", "downloads are disabled: the files stay in a research environment"
        advice = f"See {url}"
    else:
        return embargo(project, section)
    return AccessDeniedError(f"{_refused(project)}: {text}.\n{advice}", [Requirement(code, text, url)])


def embargo(project: Project, section: str) -> AccessDeniedError | None:
    if "under embargo until" not in section:
        return None
    end = _EMBARGO_END.search(section)
    text = "the files are under embargo" + (f" until {end[1]}" if end else "")
    return AccessDeniedError(
        f"{project}: {text}.\nRun this command again once it has ended; see {project.page}",
        [Requirement("embargo", text, project.page)],
    )


def unmet_requirements(
    project: Project, section: str, standing: AccountStanding | None = None
) -> AccessDeniedError | None:
    """Only for a page read while signed in: to anyone else it lists every requirement, met or not."""
    steps = {
        "credentialing": ("Your account is not credentialed. Apply", _CREDENTIALING),
        "training": ("Your required training is missing or has expired. Submit a current report", _SUBMIT),
        "dua": (
            f"Your account has not signed the data use agreement for version {project.version}. Sign it",
            project.signing,
        ),
        "review": ("The authors have not approved your access. Send them a request", project.page),
    }
    if standing:
        steps |= _details_from_account(project, section, standing)
    unmet = [Requirement(code, *steps[code]) for code, words in _ON_THE_PAGE.items() if words in section]
    if not unmet:
        return None
    lines = "".join(f"  - {requirement.text} at {requirement.url}\n" for requirement in unmet)
    return AccessDeniedError(f"{_refused(project)}:\n{lines}Then run this command again.", unmet)


def _details_from_account(
    project: Project, section: str, standing: AccountStanding
) -> dict[str, tuple[str, str]]:
    """A text and an address, by code. The account's pages tell apart what the project's page does not."""
    details = {}
    if standing.credentialing == "pending":
        text = f"Your application of {standing.since} is still pending. Follow it"
        details["credentialing"] = text, _CREDENTIALING
    # The section names the courses that the project requires. Reports of any other are beside the point.
    reports = {state: [one for one in names if one in section] for state, names in standing.training.items()}
    if len(active := reports.get("active", [])) > len(set(active)):
        text = "Two reports of one course are active, which PhysioNet can miscount. Tell it, and see them"
        details["training"] = text, _REPORTS
    elif state := next((state for state in _TRAINING if set(reports.get(state, ())) - set(active)), None):
        details["training"] = _TRAINING[state]
    if standing.review in _REVIEW:
        details["review"] = _REVIEW[standing.review], ORIGIN + project.requests
    return details


def unknown_cause(project: Project, hint: str = "") -> AccessDeniedError:
    return AccessDeniedError(
        f"{_refused(project)}, and the cause is unknown.\n"
        f"Log in with a browser and read the Files section of {project.page}",
        [Requirement("unknown", "The cause is unknown. Read the Files section", project.page)],
    ).amend(after=hint)


def no_credential(project: Project) -> LoginNeededError:
    return _login_needed(
        f"PhysioNet gives {project} only to a logged-in account, and no login was found.\n"
        f"{HOW_TO_LOG_IN}, or set PHYSIONET_TOKEN."
    )


def login_refused(status: int, page: bytes) -> LoginNeededError:
    cause, advice = f"the cause is unknown (HTTP {status})", "See whether you can log in"
    if b"enter a correct username" in page:
        cause = "wrong user name or password"
        advice = f"{HOW_TO_LOG_IN}; the variables win over a saved login.\nCheck them"
    elif b"has not been activated" in page:
        cause = "the account has not been activated"
        advice = "Follow the link in PhysioNet's activation e-mail, then check"
    return _login_needed(
        f"PhysioNet did not accept the login: {cause}. It was tried once.\n{advice} at {ORIGIN}/login/"
    )


def token_not_accepted() -> LoginNeededError:
    return answers.token_not_accepted("PhysioNet", PHYSIONET, f"{ORIGIN}/settings/tokens/").amend(
        after="It needs the scope data:download, and the server may take no tokens for downloads. "
        f"Then use a password. {HOW_TO_LOG_IN}."
    )


def _login_needed(message: str) -> LoginNeededError:
    return LoginNeededError(message, PHYSIONET, [Requirement("sign_in", "Log in", f"{ORIGIN}/login/")])


def _refused(project: Project) -> str:
    return f"PhysioNet refused the download of {project}"
