"""The inference backend that stores a table for every signal, not a weight for every language.

Write a language as the set T_u of the meanings that each signal u names. Every likelihood of the
model is a product over signals, f_1(T_1) ... f_S(T_S). So the sum over all S^M languages, the
partition function, is a chain of subset convolutions, which costs S·3^M. A set of meanings is a bit
mask, and a language is an array of masks, one for each signal.

With unshared context, the speaker's posterior is a mixture of such products, with a component for
each sequence of its partners' types. Components that differ only in the current partner's type form
a pack, which occupies four SIMD lanes. Any other agent has one component, in one lane.
"""
