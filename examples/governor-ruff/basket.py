import os
import sys


def total(prices, discount=None):
    count = len(prices)
    if discount == None:
        return sum(prices)
    return sum(prices) - discount
