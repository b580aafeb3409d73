import pytest

from sykli_core.testing.caches import CacheConformance


@pytest.mark.usefixtures("seaweed")
class TestOnSeaweedFS(CacheConformance):
    name = "s3"


@pytest.mark.usefixtures("folder")
class TestOnAFolder(CacheConformance):
    name = "s3"
