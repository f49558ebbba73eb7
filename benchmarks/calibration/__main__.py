"""The seeded calibration study behind docs/calibration.md. Exits with 1 if a target is missed.

pip install evalstats
python benchmarks/calibration [gains] [scores] [winners] [stopping]
"""

import argparse
import sys

import gains
import scores
import stopping
import tables
import winners

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("parts", nargs="*", help="any of gains, scores, winners, stopping")
parser.add_argument("--studies", type=int, default=2000, help="to a scenario")
parser.add_argument(
    "--package-studies",
    type=int,
    default=500,
    help="how many of them MLflow and evalstats see, as they are slow; 0 leaves them out",
)
options = parser.parse_args()
PARTS = {
    "gains": lambda studies: gains.run(studies, min(studies, options.package_studies)),
    "scores": scores.run,
    "winners": winners.run,
    "stopping": stopping.run,
}
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"no part is named {', '.join(unknown)}")
for part in options.parts or PARTS:
    PARTS[part](options.studies)
sys.exit(1 if tables.missed else 0)
