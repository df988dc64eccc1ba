# Pooled gradient directions. Nothing is learned or downloaded.
_target_: ssl_mnist.embeddings.histograms.GradientHistograms
deskew: ${data.graph.deskew}
signed: ${data.graph.signed}
power: ${oc.select:data.graph.power,0.5}
projection: {components: 128, whitening: 0.2}
