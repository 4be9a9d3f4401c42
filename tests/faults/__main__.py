"""Inject seeded faults into real datamgr processes, and check after each that nothing is lost."""

import argparse
import sys
import tempfile
from pathlib import Path

from faults.harness import Harness
from faults.launcher import import_everything
from faults.scenarios import SCENARIOS
from faults.world import World


def print_counts(outcomes, field):
    print(f"\n{field:20}{'injected':>10}{'struck':>8}{'broken':>8}")
    names = sorted({getattr(outcome, field) for outcome in outcomes})
    groups = {name: [o for o in outcomes if getattr(o, field) == name] for name in names} | {"all": outcomes}
    for name, group in groups.items():
        print(
            f"{name:20}{len(group):10}{sum(o.struck for o in group):8}{sum(bool(o.broken) for o in group):8}"
        )


def main():
    parser = argparse.ArgumentParser("python -m faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=500, metavar="N")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, metavar="N", help="the number of the first fault")
    parser.add_argument("--scenario", action="append", metavar="NAME", help="this work alone; repeatable")
    options = parser.parse_args()
    import_everything()  # now, so that a long run tests one version of the code
    outcomes = []
    with tempfile.TemporaryDirectory(prefix="datamgr-faults-") as folder, World(Path(folder)) as world:
        print("Full disks are", "a real tmpfs." if world.mounted else "RLIMIT_FSIZE: mounting was refused.")
        harness = Harness(
            world, options.seed, [s for s in SCENARIOS if s.name in (options.scenario or [s.name])]
        )
        for number in range(options.first, options.first + options.faults):
            outcomes.append(outcome := harness.inject(number))
            if outcome.broken:
                print(f"Fault {number} ({outcome.kind}, {outcome.scenario}): {outcome.broken}", flush=True)
    print_counts(outcomes, "kind")
    print_counts(outcomes, "scenario")
    return any(outcome.broken or not outcome.struck for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
