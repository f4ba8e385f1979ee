"""Hands what one attempt knew to the next, so that a retry sees what an unbroken run would."""
