model: sir
fixed: {nodes: 200, steps: 20, initial: 10}
parameters: {graph: [small_world, scale_free, random]}
designs: {main: {kind: factorial}}
replicates: 2
execution: {ranks: 1}
