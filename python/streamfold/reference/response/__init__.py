"""The state of one response, and the verdict on it. `verdict.py` opens with the five rules."""
