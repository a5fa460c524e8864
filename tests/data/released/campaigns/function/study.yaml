model: {python: "model.py:run"}
parameters: {x: [1, 2, 3], kind: [a, b]}
series: {keep: [daily]}
designs: {main: {kind: factorial}}
replicates: 2
execution: {ranks: 1}
