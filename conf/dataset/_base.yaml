# The keys that every data set has.
root: ${oc.env:VLBIAS_DATA,data}
categories: null
subsets: null
limit: null
head: null
aliases: null
outside_images: false
