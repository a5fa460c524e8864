model: {command: [python, tool.py, "{x}", "{seed}"]}
parameters: {x: [0.5, 2]}
designs: {main: {kind: factorial}}
replicates: 2
execution: {ranks: 1}
