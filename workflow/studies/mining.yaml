about: Hard-negative mining against a cache of random negatives
set: {svm.cache_size: 5000}
grid:
  svm.negatives: [hard, random]
