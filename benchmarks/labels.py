"""Every scheme's labels in every wire format, to compare processors by.

`python -m benchmarks.labels OUT.json` writes them; with a second file, it compares the two.
"""

import json
import platform
import sys
from pathlib import Path

from benchmarks.judge import Judge
from mvmpi import bundled
from mvmpi.defaults import WIRE_NAMES
from mvmpi.node.role import Choices

if __name__ == "__main__":
    judge = Judge(bundled.MODEL, bundled.OBJECTS, ranks=4)
    labels = {
        f"{scheme} {wire}": judge.outcome(Choices(scheme, wire=wire)).labels
        for scheme, entry in judge.model.schemes.items()
        for wire in ([entry.wire] if entry.summary_bits else WIRE_NAMES)
    }
    Path(sys.argv[1]).write_text(json.dumps(labels))
    if sys.argv[2:]:
        others = json.loads(Path(sys.argv[2]).read_text())
        same = [a == b for case in labels for a, b in zip(labels[case], others[case], strict=True)]
        print(f"{platform.machine()}: {sum(same):,} of {len(same):,} labels are the same.")
        sys.exit(not all(same))
