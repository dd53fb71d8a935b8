"""Race kohort against its peers, each in its own process, and print time, cost and ratio."""

import argparse
import importlib
import json
import os
import pkgutil
import re
import subprocess
import sys
from statistics import geometric_mean

from benchmarks import races
from benchmarks.race import Race, measure

FAMILIES = [module.name for module in pkgutil.iter_modules(races.__path__)]


def _races(family: str) -> list[Race]:
    return importlib.import_module(f"benchmarks.races.{family}").RACES


def _measure_apart(family: str, race: Race, contender: str) -> dict[str, float] | None:
    # Pinning OpenBLAS to an older processor's kernels would slow the peers.
    pins = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {name: value for name, value in os.environ.items() if name not in pins}
    command = [sys.executable, "-m", "benchmarks", family, race.name, "--measure", contender]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if process.returncode:
        reason = process.stderr.strip().rpartition("\n")[2] or f"status {process.returncode}"
        print(f"  {contender:<16} did not run: {reason}")
        return None
    return json.loads(process.stdout.splitlines()[-1])


def _run(family: str, race: Race, only: str) -> float | None:
    print(race.name)
    seconds = {}
    for name in race.contenders:
        if re.search(only, name) and (result := _measure_apart(family, race, name)):
            seconds[name] = result["seconds"]
            print(
                f"  {name:<16}{result['seconds']:10.4g} s   cost {result['cost']:<14.8g}"
                f"{result['megabytes']:6.0f} MB",
                flush=True,
            )
    ours = seconds.pop("kohort", None)
    if ours is None or not seconds:
        return None
    fastest = min(seconds, key=seconds.__getitem__)
    ratio = seconds[fastest] / ours
    print(f"  {ratio:.2f}× {fastest}; target {race.target:g}×{' MISSED' * (ratio < race.target)}")
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("family", nargs="?", choices=FAMILIES, help="default: all")
    parser.add_argument("races", nargs="?", default="", help="a pattern for the races' names")
    parser.add_argument("--only", default="", help="a pattern for the contenders' names")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        race = next(race for race in _races(options.family) if race.name == options.races)
        print("\n" + json.dumps(measure(race, options.measure)))
        return
    for family in [options.family] if options.family else FAMILIES:
        chosen = [race for race in _races(family) if re.search(options.races, race.name)]
        ratios = [ratio for race in chosen if (ratio := _run(family, race, options.only))]
        if len(ratios) > 1:
            print(f"{family}: geometric mean {geometric_mean(ratios):.2f}×\n")


if __name__ == "__main__":
    main()
