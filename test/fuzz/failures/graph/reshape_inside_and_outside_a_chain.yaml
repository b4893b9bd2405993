node:
  - {name: x, op: Placeholder, attr: {dtype: DT_FLOAT, shape: {shape: [2, 1]}}}
  - {name: axis, op: Const, attr: {dtype: DT_INT32, value: {tensor: {dtype: DT_INT32, int_val: [0]}}}}
  - {name: negated, op: Neg, input: [x], attr: {T: DT_FLOAT}}
  - {name: flat, op: Squeeze, input: [negated], attr: {T: DT_FLOAT}}
  - {name: total, op: Sum, input: [flat, axis], attr: {T: DT_FLOAT}}
  - {name: running, op: Cumsum, input: [flat, axis], attr: {T: DT_FLOAT}}
  - {name: y, op: AddV2, input: [total, running], attr: {T: DT_FLOAT}}
