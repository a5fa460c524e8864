model: heatbugs
fixed: {ticks: 40}
parameters: {bug_count: [10, 200]}
designs: {main: {kind: factorial}}
replicates: 2
execution: {ranks: 1}
