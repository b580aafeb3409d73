from sykli_core.testing.caches import CacheConformance


class TestLocalCache(CacheConformance):
    name = "local"
