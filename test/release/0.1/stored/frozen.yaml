node:
  - name: x
    op: Placeholder
    attr:
      dtype: DT_FLOAT
      shape: {shape: [-1]}
  - name: ExpandDims/dim
    op: Const
    attr:
      dtype: DT_INT32
      value: {tensor: {dtype: DT_INT32, tensor_shape: [], int_val: [1]}}
  - name: ExpandDims
    op: ExpandDims
    input: [x, ExpandDims/dim]
    attr:
      T: DT_FLOAT
      Tdim: DT_INT32
  - name: model/dense/kernel
    op: Const
    attr:
      dtype: DT_FLOAT
      value: {tensor: {dtype: DT_FLOAT, tensor_shape: [1, 1], float_val: [2.0]}}
  - name: model/dense/kernel/read
    op: Identity
    input: [model/dense/kernel]
    attr:
      T: DT_FLOAT
  - name: model/dense/bias
    op: Const
    attr:
      dtype: DT_FLOAT
      value: {tensor: {dtype: DT_FLOAT, tensor_shape: [1], float_val: [1.0000001]}}
  - name: model/dense/bias/read
    op: Identity
    input: [model/dense/bias]
    attr:
      T: DT_FLOAT
  - name: model/dense/MatMul
    op: MatMul
    input: [ExpandDims, model/dense/kernel/read]
    attr:
      T: DT_FLOAT
      grad_a: false
      grad_b: false
      transpose_a: false
      transpose_b: false
  - name: model/dense/BiasAdd
    op: BiasAdd
    input: [model/dense/MatMul, model/dense/bias/read]
    attr:
      T: DT_FLOAT
      data_format: NHWC
  - name: Squeeze
    op: Squeeze
    input: [model/dense/BiasAdd]
    attr:
      T: DT_FLOAT
      squeeze_dims: [1]
  - name: prediction
    op: Identity
    input: [Squeeze]
    attr:
      T: DT_FLOAT
versions:
  producer: 2129
