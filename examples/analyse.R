# Fit the 2022 paper's regression of conditions A to D in each cell of a sweep:
# Rscript analyse.R evolve.h5
library(ncdf4)
library(lme4)

file <- nc_open(commandArgs(trailingOnly = TRUE)[1])
share <- ncvar_get(file, "class_share", collapse_degen = FALSE)
dims <- sapply(file$var$class_share$dim, function(dim) dim$name) # ncdf4 reverses the axes
labels <- sapply(dims, function(name) c(ncvar_get(file, name)), simplify = FALSE)
nc_close(file)

# Reshape to [language_class, generation, run, condition, cell].
inner_dims <- c("language_class", "generation", "run", "condition")
swept_dims <- setdiff(dims, inner_dims)
cells <- expand.grid(labels[swept_dims], stringsAsFactors = FALSE)
share <- aperm(share, match(c(inner_dims, swept_dims), dims))
dim(share) <- c(lengths(labels[inner_dims]), max(nrow(cells), 1))
dimnames(share) <- c(unname(labels[inner_dims]), list(NULL))

# Return the autocorrelation of the chains' shares, at `lag` stored generations.
compute_autocorrelation <- function(window, lag) {
  centre_generations <- function(indices) {
    scale(t(matrix(window[, indices, ], nrow(window))), scale = FALSE)
  }
  before <- centre_generations(seq_len(ncol(window) - lag))
  after <- centre_generations(-seq_len(lag))
  sum(before * after) / sqrt(sum(before^2) * sum(after^2))
}

for (cell in seq_len(dim(share)[5])) {
  cat("\n", paste(swept_dims, unlist(cells[cell, ]), collapse = ", "), "\n", sep = "")
  is_stored <- !is.na(share[1, , 1, 1, cell]) # shorter and thinned chains are padded
  in_window <- is_stored & labels$generation > max(labels$generation[is_stored]) %/% 4
  window <- share[, in_window, , c("A", "B", "C", "D"), cell]
  autocorrelations <- apply(window, 4, compute_autocorrelation, lag = round(sum(in_window) / 6))
  if (!isTRUE(all(autocorrelations <= 0.15))) {
    cat("The chains have not settled: run more generations.\n")
    next
  }
  one_feature_wins <- window["one-feature", , , ] >
    window["compositional", , , ] + window["hybrid", , , ]
  chains <- as.data.frame.table(colSums(one_feature_wins), responseName = "wins")
  chains$losses <- sum(in_window) - chains$wins
  chains$chain <- seq_len(nrow(chains)) # a chain is a (condition, run), not a run number
  chains$type <- ifelse(chains$Var2 %in% c("A", "C"), 1, -1)
  chains$unshared <- ifelse(chains$Var2 %in% c("C", "D"), 1, -1)
  fit <- glmer(cbind(wins, losses) ~ type * unshared + (1 | chain), chains, binomial)
  print(coef(summary(fit)))
}
