automatic: true
random: false
growth: 1
when: {classification: false, lab_delay: true}
starts:
  - {rank: 0.1, cost: 0.01}
