"""A stage's product as files, for the store; and those files as the product again."""

import tempfile
from pathlib import Path
from typing import Any

from oracle.core.product import Product, files_in
from oracle.route import Job, Kept


def saved(kept: Kept, count: int, product: Any, job: Job) -> Product | None:
    """None if the stage cannot keep this one."""
    with tempfile.TemporaryDirectory(dir=job.folder) as folder:
        kept.save(product, f"{folder}/{kept.file}", job)
        files = files_in(Path(folder))
    made = Product(
        count, files, output_names=job.output_names, placements=job.placements, emitted=job.emitted
    )
    return made if files else None


def restored(kept: Kept, product: Product, job: Job) -> Any:
    # In a folder of its own, since later stages write theirs under the usual names.
    folder = Path(job.folder, "kept")
    product.write_to(folder)
    job.output_names, job.placements = product.output_names, product.placements
    job.emitted = product.emitted
    return kept.load(str(folder / kept.file), job)
