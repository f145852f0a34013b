"""Runs the lab's scenarios. Start it with lab/run."""

import argparse
import os
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import rolls  # noqa: F401  Its scenarios register themselves.
from cluster import Lab, log
from scenarios import SCENARIOS

USUAL = ["create", "linode", "replace", "restore"]


def main() -> int:
    listing = "\n".join(f"  {name:11} {function.__doc__}" for name, function in SCENARIOS.items())
    parser = argparse.ArgumentParser("lab/run", epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", default=USUAL, help=f"default: {' '.join(USUAL)}")
    parser.add_argument("--keep", action="store_true", help="after a failure, leave the guests running until Ctrl-C")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - SCENARIOS.keys():
        parser.error(f"there is no scenario {', '.join(unknown)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="cloudup-lab-"))
    log(f"consoles and state are in {folder}; enter the network with `nsenter -n -t {os.getpid()}`")
    lab = Lab(folder)
    try:
        for name in options.scenarios:
            started = time.monotonic()
            SCENARIOS[name](lab)
            log(f"PASSED {name} in {time.monotonic() - started:.0f} s")
    except Exception:
        traceback.print_exc()
        log("FAILED")
        if options.keep:
            signal.pause()
        return 1
    finally:
        lab.close()
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
