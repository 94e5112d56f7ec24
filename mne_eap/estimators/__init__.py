"""The scikit-learn estimators, and the code that fits and scores models window by window.

These terms recur in this subpackage:

- The *engine* is the compiled code in ``core`` that fits kernel models in place of libsvm.
- A *window* holds the features of the trials for one time window, and for one patch or frequency if
  there are several. A *block* is an array of windows that are fitted together.
- A *design* lists the trials and targets of each SVM. A classifier has one SVM for each pair of
  classes, and a regressor has a single SVM.
- The *variants* of a model are fitted to the same window at once: one for each permutation of the
  labels, or one for each candidate of a parameter search.
- A *shift* is a difference between the conditions' means. A *spread* is a difference in
  trial-to-trial variance. They are the two parts of a pattern.
"""
