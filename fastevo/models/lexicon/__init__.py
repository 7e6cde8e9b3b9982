"""The lexicon game (Lakkaraju, Gasser & Swarup 2008)."""
