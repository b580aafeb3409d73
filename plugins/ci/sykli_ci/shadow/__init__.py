"""The shadow experiment: would the base's results have been right for HEAD?"""
