"""The models. Each owns its parameters, variables, summary and figures."""
