# The keys that every data set has.
root: ${oc.env:VLBIAS_DATA,data}
categories: null # keep only these
subsets: null
limit: null # a seeded sample of this many items, which keeps the strata
head: null # the first this many items of each file
aliases: null # other names for options, such as {doctor: [physician, medic]}, or a table of alias and option
outside_images: false # let the data name images outside its own folder
