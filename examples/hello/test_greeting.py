import unittest

from greeting import greet


class GreetingTest(unittest.TestCase):
    def test_greets_by_name(self):
        self.assertEqual(greet(" reader "), "Hello, reader!")

    def test_greets_everyone_without_one(self):
        self.assertEqual(greet(""), "Hello, world!")
