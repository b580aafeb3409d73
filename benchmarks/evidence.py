"""Times `sykli assess` on bundles of 1,000 records, each as large as GitHub's real records."""

import json
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from timing import SYKLI, measure, must, print_header, print_row

from sykli_core._bundled.sykli_evidence import gh
from sykli_core.cli.main import dispatch

REPEATS = 21
HEAD, REPOSITORY = "a" * 40, {"id": 1, "full_name": "example/widgets"}
BRANCH = {"sha": HEAD, "repo": REPOSITORY}
PULL = {"number": 7, "user": {"id": 1}, "head": BRANCH, "base": BRANCH}
#: Links that nothing reads make a real run about 15 kB, and a review about 2 kB.
RUN_LINKS, REVIEW_LINKS = 190, 22


def links(count: int) -> dict[str, str]:
    address = "https://api.github.com/repos/example/widgets/some/resource"
    return {f"link_{number}_url": address for number in range(count)}


def run(number: int) -> dict[str, object]:
    return {
        **dict.fromkeys(("id", "run_number", "run_attempt"), number),
        **dict.fromkeys(("repository", "head_repository"), REPOSITORY),
        "workflow_id": 77,
        "event": "pull_request",
        "head_sha": HEAD,
        "status": "completed",
        "conclusion": "success",
        "pull_requests": [PULL],
        **links(RUN_LINKS),
    }


def review(number: int) -> dict[str, object]:
    return {
        "id": number,
        "user": {"id": 2 + number % 20},
        "state": "APPROVED",
        "commit_id": HEAD,
        "submitted_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(number)),
        "author_association": "MEMBER",
        **links(REVIEW_LINKS),
    }


def collect(folder: Path, runs: int, reviews: int) -> list[str]:
    """Save a bundle and requirements for it, and return the command line that assesses them."""

    def get(_site: object, endpoint: str) -> gh.Answer:
        page = int(endpoint.partition("&page=")[2] or 1)
        total = runs if "/runs" in endpoint else reviews if "/reviews" in endpoint else 0
        numbers = range(total)[(page - 1) * 100 : page * 100]
        bodies: dict[str, object] = {
            "widgets": REPOSITORY,
            "7": PULL,
            HEAD: {"sha": HEAD, "tree": {"sha": HEAD}},
            "workflows": {"total_count": 0, "workflows": []},
            "runs": {"total_count": runs, "workflow_runs": [run(n) for n in numbers]},
            "reviews": [review(n) for n in numbers],
        }
        body = bodies[endpoint.partition("?")[0].rpartition("/")[2]]
        headers = {"link": 'rel="next"'} if page * 100 < total else {}
        return gh.Answer(200, headers, json.dumps(body).encode(), "", "")

    requirements, store = str(folder / "requirements.json"), folder / "store"
    subject = ["--repo", "example/widgets", "--pr", "7", "--store", str(store)]
    with patch.object(gh, "get", get), patch("click.echo"):
        assert dispatch(["inspect", *subject, "--draft", requirements]) == 0
    return ["assess", str(next(store.iterdir())), "--requirements", requirements]


def main() -> None:
    print_header("runs", "reviews", "median ms", "least ms")
    for runs, reviews in ((1, 1), (500, 500), (1000, 0), (1000, 1000)):
        with tempfile.TemporaryDirectory() as folder:
            argv = SYKLI, *collect(root := Path(folder), runs, reviews)
            times = [must(measure(argv, root)).ms for _ in range(REPEATS)]
        print_row(runs, reviews, statistics.median(times), min(times))


if __name__ == "__main__":
    main()
