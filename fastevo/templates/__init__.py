"""What `fastevo new` writes: plain models to edit, which use public names only."""

# The question that each answers. NAME.py defines the simulation NAME, which has a citation.
TEMPLATES = {
    "lexicon": "How many meanings can a population agree on, and does staged learning help?",
    "compositional": "How far does that frontier move when words have a morpheme per feature?",
    "context": "Does a language keep distinctions that only some partners need?",
    "population": "Does compositionality require both learning and communication?",
    "chain": "What does a laboratory's iterated learning design lead to, with ideal learners?",
    "regularity": "Can a weak bias for regularity produce a strong universal?",
    "frequency": "Does iterated learning remove free variation between two variants?",
    "naming": "How long does a population take to agree on a name?",
    "minority": "How many committed agents overturn a convention in the naming game?",
    "tipping": "How many does it take when agents follow the majority of what they remember?",
}
