import unittest

from basket import total


class Total(unittest.TestCase):
    def test_without_a_discount(self):
        self.assertEqual(total([2, 3]), 5)

    def test_with_a_discount(self):
        self.assertEqual(total([2, 3], 1), 4)
