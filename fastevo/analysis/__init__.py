"""Statistics, facets and tables that apply to a result of any model."""
