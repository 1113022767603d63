"""The sparse-dictionary detector (Trottier's thesis, sections 5.2.2 and 5.3.2)."""
