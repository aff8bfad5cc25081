"""The steps of each run. The most important come first, since time may run out.

Only the run `managed` may use managed memory, since oversubscribing can hang a shared GPU.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

from .bundle import Bundle
from .programs import GoogleTest, Pytest, Script
from .runner import Step


def every_kernel(bundle: Bundle) -> GoogleTest:
    return GoogleTest(bundle.programs / "cuda_test", "*every_kernel*")


def most_cases(is_emulated: bool) -> int | None:
    """CTest runs these suites whole on the emulator, so a rehearsal only needs to start them."""
    return 3 if is_emulated else None


def right(bundle: Bundle, _folder: Path, is_emulated: bool) -> list[Step]:
    env = bundle.environment()
    no_gpu = "needs a real GPU" if is_emulated else ""
    cuda_test = bundle.programs / "cuda_test"
    conformance = bundle.programs / "conformance_test"
    folds = "on/fold_*/cuda:on/prompt_*/cuda"
    dlpack = Pytest(bundle.root / "tests/test_cuda.py")
    expandable = {**env, "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}

    def sanitizer(tool: str) -> Step:
        # Some calls of the runtime are expected to fail.
        flags = [f"--tool={tool}", "--error-exitcode=1", "--report-api-errors=no"]
        return Step(tool, every_kernel(bundle), env, ["compute-sanitizer", *flags], no_gpu)

    def suite(name: str, program: Path, pattern: str) -> Step:
        return Step(name, GoogleTest(program, pattern), env, max_cases=most_cases(is_emulated))

    return [
        Step("every kernel", every_kernel(bundle), env),
        Step("commands", Pytest(bundle.root / "tests/test_cuda_commands.py"), env),
        Step("DLPack", dlpack, env, why_skipped=no_gpu),
        *map(sanitizer, ["memcheck", "initcheck", "synccheck", "racecheck"]),
        suite("conformance of events", conformance, f"*/cuda-{folds}"),
        Step(
            "the backend's own tests", GoogleTest(cuda_test, "-*every_kernel*:*gpu_managed*"), env
        ),
        suite("conformance of folds", conformance, folds),
        Step("DLPack with expandable segments", dlpack, expandable, why_skipped=no_gpu),
        # This is the longest by far.
        suite("conformance in small chunks", conformance, "*/cuda_small_chunks"),
    ]


def fast(bundle: Bundle, folder: Path, is_emulated: bool) -> list[Step]:
    env = bundle.environment()

    def benchmarks(*prefixes: str) -> Script:
        flags = [f"--folder={folder}", *(["--toy"] if is_emulated else [])]
        return Script(bundle.root / "gpu_speed.py", flags, prefixes)

    profiler = ["ncu", "--clock-control=none", "--launch-count=6"]
    can_profile = shutil.which("ncu") is not None and not is_emulated
    return [
        Step("bench all", benchmarks("overview/"), env, stall_seconds=300),
        Step("batches and windows", benchmarks("batch/", "windows/"), env),
        Step("calls", benchmarks("call/"), env),
        Step("streams", benchmarks("stream/"), env),
        Step("folds", benchmarks("fold/"), env),
        Step("ceilings", benchmarks("ceiling/"), env),
        Step(
            "profile",
            benchmarks("call/large_voxel"),
            env,
            profiler,
            why_skipped="" if can_profile else "needs ncu and a real GPU",
        ),
    ]


def managed(bundle: Bundle, _folder: Path, is_emulated: bool) -> list[Step]:
    cases = GoogleTest(bundle.programs / "cuda_test", "*gpu_managed*")
    env = {**bundle.environment(), "DENSEFOLD_RISK_MANAGED": "rehearsal" if is_emulated else "1"}
    return [Step("managed memory", cases, env, stall_seconds=500)]


RUNS: dict[str, Callable[[Bundle, Path, bool], list[Step]]] = {
    "right": right,
    "fast": fast,
    "managed": managed,
}
