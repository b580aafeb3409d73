from sykli_core.testing.hashers import HasherConformance


class TestBlake3(HasherConformance):
    name = "blake3"
    digest_of_abc = "6437b3ac38465133ffb63b75273a8db548c558465d79db03fd359c6cd5bd9d85"
