"""A worker's start. The argument is a temporary folder that the parent owns."""

import faulthandler
import os
import resource
import shutil
import signal
import sys
import tempfile
import warnings
from contextlib import suppress

# Set here rather than by the parent, since an environment does not cross ssh.
ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "TQDM_DISABLE": "1",
    "LITERT_TORCH_SHOW_PROGRESS": "n",
    "JAX_PLATFORMS": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    # Cases are tiny, so threads only take cores from other workers.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "TVM_NUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    # torch reasons about dynamic sizes in SymPy, and a pack's symbols overflow its default cache.
    "SYMPY_CACHE_SIZE": "50000",
}


def main() -> None:
    os.environ.update(ENVIRONMENT)
    warnings.simplefilter("ignore")
    faulthandler.enable(all_threads=False)
    # Native code writes to descriptor 1, so the protocol moves to descriptors of its own.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # Imported late, so that NumPy sees the thread limits.
    from oracle.worker.serve import kill_descendants, serve

    # A core dump of a process that holds the frameworks takes seconds and gigabytes.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # On another machine the parent's folder does not exist.
    folder = sys.argv[1] if os.path.isdir(sys.argv[1]) else tempfile.mkdtemp(prefix="oracle-")
    tempfile.tempdir = os.environ["TMPDIR"] = folder

    def end(*_: object) -> None:
        kill_descendants(os.getpid())
        shutil.rmtree(folder, ignore_errors=True)
        # A normal exit would wait for the forks, and tear down the frameworks for seconds.
        os._exit(0)

    # Both mean that the parent has gone, and either may come while the other is being handled.
    signal.signal(signal.SIGTERM, end)
    with suppress(BrokenPipeError):
        serve(requests, replies)
    end()


if __name__ == "__main__":
    main()
