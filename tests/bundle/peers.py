"""The self-check's peers in Python. It runs this as `peers.py REQUEST REPLY_FILE`.

The request is JSON, and python.c writes it. The reply is {"name", "time_ms"} for a problem,
{"path"} for the job find-cublas, or {"lacking"} with what this Python does not have.
"""

import json
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Document = dict[str, Any]
# Queues one run and gives its output, a torch.Tensor. PyTorch is imported only when it is needed.
Run = Callable[[], Any]


def find_cublas() -> Document:
    for folder in sys.path:
        for path in sorted(Path(folder).glob("nvidia/*/lib/libcublas.so.*"), reverse=True):
            return {"path": str(path)}
    return {"lacking": "this Python has no cuBLAS"}


def peer_for(problem: str, inputs: list[Any]) -> tuple[str, Run]:
    import torch

    name = f"PyTorch {torch.__version__}"
    if problem == "softmax":
        return name, lambda: torch.softmax(inputs[0], dim=-1)
    if problem == "attention":
        # Its fused kernels want a batch axis.
        batch = [tensor[None] for tensor in inputs]
        return name, lambda: torch.nn.functional.scaled_dot_product_attention(*batch)

    import triton
    import triton_gemm

    return f"Triton {triton.__version__}", lambda: triton_gemm.multiply(*inputs)


def median_ms(run: Run, request: Document) -> float:
    """Times it as gpu_time() in gpu.c does."""
    import torch

    flush = torch.empty(request["flush_bytes"], dtype=torch.uint8, device="cuda")
    laps = [
        (torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True))
        for _ in range(request["warm_up_rounds"] + request["rounds"])
    ]
    for start, end in laps:
        flush.zero_()
        start.record()
        run()
        end.record()
    torch.cuda.synchronize()
    timed = laps[request["warm_up_rounds"] :]
    return statistics.median(float(start.elapsed_time(end)) for start, end in timed)


def race(request: Document) -> Document:
    import torch

    if not torch.cuda.is_available():
        return {"lacking": f"PyTorch {torch.__version__} cannot use the GPU"}
    types = {"f16": torch.float16, "f32": torch.float32}
    inputs = [
        torch.frombuffer(bytearray(Path(each["path"]).read_bytes()), dtype=types[each["type"]])
        .reshape(each["extents"])
        .cuda()
        for each in request["inputs"]
    ]
    name, run = peer_for(request["job"], inputs)
    Path(request["output"]).write_bytes(run().cpu().numpy().tobytes())
    return {"name": name, "time_ms": median_ms(run, request)}


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.dont_write_bytecode = True
    request = json.loads(sys.argv[1])
    try:
        reply = find_cublas() if request["job"] == "find-cublas" else race(request)
    except ImportError as error:
        reply = {"lacking": str(error)}
    Path(sys.argv[2]).write_text(json.dumps(reply))


if __name__ == "__main__":
    main()
