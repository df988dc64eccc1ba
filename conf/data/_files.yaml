# What every kind of the user's own images shares.
source: files
path: null # a directory, an array file or a CSV of pixel rows; or several, as [a,b]
label_file: null # a CSV, JSON, workbook or IDX file; in a list, a later one overrides
label_column: null # the headings to read in label files, if they are not recognized
file_column: null
test_path: null
test_label_file: null
val_path: null # monitored during training; its labels are never trained on
val_label_file: null
bands: null # the 1 to 3 channels to use, from 0, such as [3,2,1]; by default the first three
labels: all
label_sampling: balanced # how labels=N samples: round the classes, or random
class_names: [] # classes that are known by name, with or without labels
folds: 3 # see estimate in train.yaml
graph: # see mnist.yaml
  deskew: false
  signed: false
  neighbors: 15
  refinements: [{rounds: 20}]
  expected_accuracy: 0.6
