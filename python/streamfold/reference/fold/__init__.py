"""Folds records into responses, and decides where one response ends and the next begins."""
