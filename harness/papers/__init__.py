"""`vlbias reproduce`: from a paper's config to its runs, and from those to the write-up."""
