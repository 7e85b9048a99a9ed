# Fits one grf forest and times it. grf.py writes the folder, and reads the answers back.
library(grf)

arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
read_doubles <- function(file) readBin(file, "double", file.size(file) / 8)
Y <- read_doubles("y")
X <- matrix(read_doubles("X"), nrow = length(Y))
Q <- matrix(read_doubles("Q"), ncol = ncol(X))
for (name in intersect(c("W", "Z"), list.files())) assign(name, read_doubles(name))

fit_call <- str2lang(arguments[2])
predict_call <- str2lang(arguments[3])
fit_seconds <- system.time(forest <- eval(fit_call))[["elapsed"]]
predict_seconds <- system.time(answer <- eval(predict_call))[["elapsed"]]

saved_bytes <- function(compress) {
  saveRDS(forest, "forest.rds", compress = compress)
  file.size("forest.rds")
}
sizes <- if (as.logical(arguments[4])) c(saved_bytes(TRUE), saved_bytes(FALSE))

writeBin(as.double(answer$predictions), "prediction")
writeBin(as.double(answer$variance.estimates), "variance")
if (inherits(forest, "causal_forest") && all(W %in% 0:1)) writeBin(unname(average_treatment_effect(forest)), "average")
writeBin(as.double(c(fit_seconds, predict_seconds, sizes)), "figures")
