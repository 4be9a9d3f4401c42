import pytest

from datamgr.catalog.paperwork import has_licence_role, is_licence, is_paperwork

LICENCES = (
    "LICENSE a/licence.txt LICENSE.rst LICENSE-MIT LICENSE-2.0.txt COPYING.LESSER LICENSE(1).txt NOTICE"
)
OTHER_PAPERS = "README.md a/readme CITATION.cff CHANGELOG.rst SHA256SUMS.txt md5sum.txt .gitattributes"
DATA = (
    "licenses.csv license.json LICENSE.parquet LICENSE.dat license_holders.txt license-10023.txt "
    "licenses.txt drug_license.txt notice.npy readme.csv readme_notes.txt LICENSE/notes.txt sha256sums.csv"
)


@pytest.mark.parametrize("path", LICENCES.split())
def test_a_licence_is_known_whatever_its_text_ending(path):
    assert is_licence(path) and is_paperwork(path)


@pytest.mark.parametrize("path", OTHER_PAPERS.split())
def test_other_paperwork_is_no_licence(path):
    assert is_paperwork(path) and not is_licence(path)


@pytest.mark.parametrize("path", DATA.split())
def test_no_exemption_covers_data(path):
    assert not (is_paperwork(path) or is_licence(path) or has_licence_role(path))


def test_the_role_that_lock_files_rest_on_is_not_widened():
    named = ["LICENSE", "licence.txt", "COPYING.md", "LICENSE.rst", "a/LICENSE", "NOTICE"]
    assert list(filter(has_licence_role, named)) == named[:3]
