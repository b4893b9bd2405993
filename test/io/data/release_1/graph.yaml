node:
  - name: x
    op: Placeholder
    attr:
      dtype: DT_FLOAT
      shape: {shape: []}
  - name: w/Const
    op: Const
    attr:
      dtype: DT_FLOAT
      value: {tensor: {dtype: DT_FLOAT, tensor_shape: [], float_val: [0.0]}}
  - name: w
    op: VarHandleOp
    attr:
      allowed_devices: []
      container: ""
      debug_name: ""
      dtype: DT_FLOAT
      shape: {shape: []}
      shared_name: w
  - name: w/Assign
    op: AssignVariableOp
    input: [w, w/Const]
    attr:
      _initializer: true
      dtype: DT_FLOAT
      validate_shape: false
  - name: w/read
    op: ReadVariableOp
    input: [w]
    attr:
      _variable: true
      dtype: DT_FLOAT
      _collections: [trainable_variables, variables]
  - name: while/Const
    op: Const
    attr:
      dtype: DT_INT32
      value: {tensor: {dtype: DT_INT32, tensor_shape: [], int_val: [0]}}
  - name: while
    op: StatelessWhile
    input: [while/Const, x]
    attr:
      T: [DT_INT32, DT_FLOAT]
      body: {func: {name: function_while_body_16}}
      cond: {func: {name: function_while_cond_22}}
      output_shapes: {list: {shape: [[], []]}}
      parallel_iterations: 10
  - name: power
    op: Identity
    input: ["while:1"]
    attr:
      T: DT_FLOAT
  - name: Less/y
    op: Const
    attr:
      dtype: DT_FLOAT
      value: {tensor: {dtype: DT_FLOAT, tensor_shape: [], float_val: [0.0]}}
  - name: Less
    op: Less
    input: [x, Less/y]
    attr:
      T: DT_FLOAT
  - name: cond
    op: StatelessIf
    input: [Less, x]
    attr:
      Tcond: DT_BOOL
      Tin: [DT_FLOAT]
      Tout: [DT_FLOAT]
      else_branch: {func: {name: function_cond_false_43}}
      output_shapes: []
      then_branch: {func: {name: function_cond_true_40}}
  - name: magnitude
    op: Identity
    input: [cond]
    attr:
      T: DT_FLOAT
  - name: Const
    op: Const
    attr:
      dtype: DT_INT32
      value: {tensor: {dtype: DT_INT32, tensor_shape: [1100], tensor_content: !!binary "AAAAAAEAAAACAAAAAwAAAAQAAAAFAAAABgAAAAcAAAAIAAAACQAAAAoAAAALAAAADAAAAA0AAAAOAAAADwAAABAAAAARAAAAEgAAABMAAAAUAAAAFQAAABYAAAAXAAAAGAAAABkAAAAaAAAAGwAAABwAAAAdAAAAHgAAAB8AAAAgAAAAIQAAACIAAAAjAAAAJAAAACUAAAAmAAAAJwAAACgAAAApAAAAKgAAACsAAAAsAAAALQAAAC4AAAAvAAAAMAAAADEAAAAyAAAAMwAAADQAAAA1AAAANgAAADcAAAA4AAAAOQAAADoAAAA7AAAAPAAAAD0AAAA+AAAAPwAAAEAAAABBAAAAQgAAAEMAAABEAAAARQAAAEYAAABHAAAASAAAAEkAAABKAAAASwAAAEwAAABNAAAATgAAAE8AAABQAAAAUQAAAFIAAABTAAAAVAAAAFUAAABWAAAAVwAAAFgAAABZAAAAWgAAAFsAAABcAAAAXQAAAF4AAABfAAAAYAAAAGEAAABiAAAAYwAAAGQAAABlAAAAZgAAAGcAAABoAAAAaQAAAGoAAABrAAAAbAAAAG0AAABuAAAAbwAAAHAAAABxAAAAcgAAAHMAAAB0AAAAdQAAAHYAAAB3AAAAeAAAAHkAAAB6AAAAewAAAHwAAAB9AAAAfgAAAH8AAACAAAAAgQAAAIIAAACDAAAAhAAAAIUAAACGAAAAhwAAAIgAAACJAAAAigAAAIsAAACMAAAAjQAAAI4AAACPAAAAkAAAAJEAAACSAAAAkwAAAJQAAACVAAAAlgAAAJcAAACYAAAAmQAAAJoAAACbAAAAnAAAAJ0AAACeAAAAnwAAAKAAAAChAAAAogAAAKMAAACkAAAApQAAAKYAAACnAAAAqAAAAKkAAACqAAAAqwAAAKwAAACtAAAArgAAAK8AAACwAAAAsQAAALIAAACzAAAAtAAAALUAAAC2AAAAtwAAALgAAAC5AAAAugAAALsAAAC8AAAAvQAAAL4AAAC/AAAAwAAAAMEAAADCAAAAwwAAAMQAAADFAAAAxgAAAMcAAADIAAAAyQAAAMoAAADLAAAAzAAAAM0AAADOAAAAzwAAANAAAADRAAAA0gAAANMAAADUAAAA1QAAANYAAADXAAAA2AAAANkAAADaAAAA2wAAANwAAADdAAAA3gAAAN8AAADgAAAA4QAAAOIAAADjAAAA5AAAAOUAAADmAAAA5wAAAOgAAADpAAAA6gAAAOsAAADsAAAA7QAAAO4AAADvAAAA8AAAAPEAAADyAAAA8wAAAPQAAAD1AAAA9gAAAPcAAAD4AAAA+QAAAPoAAAD7AAAA/AAAAP0AAAD+AAAA/wAAAAABAAABAQAAAgEAAAMBAAAEAQAABQEAAAYBAAAHAQAACAEAAAkBAAAKAQAACwEAAAwBAAANAQAADgEAAA8BAAAQAQAAEQEAABIBAAATAQAAFAEAABUBAAAWAQAAFwEAABgBAAAZAQAAGgEAABsBAAAcAQAAHQEAAB4BAAAfAQAAIAEAACEBAAAiAQAAIwEAACQBAAAlAQAAJgEAACcBAAAoAQAAKQEAACoBAAArAQAALAEAAC0BAAAuAQAALwEAADABAAAxAQAAMgEAADMBAAA0AQAANQEAADYBAAA3AQAAOAEAADkBAAA6AQAAOwEAADwBAAA9AQAAPgEAAD8BAABAAQAAQQEAAEIBAABDAQAARAEAAEUBAABGAQAARwEAAEgBAABJAQAASgEAAEsBAABMAQAATQEAAE4BAABPAQAAUAEAAFEBAABSAQAAUwEAAFQBAABVAQAAVgEAAFcBAABYAQAAWQEAAFoBAABbAQAAXAEAAF0BAABeAQAAXwEAAGABAABhAQAAYgEAAGMBAABkAQAAZQEAAGYBAABnAQAAaAEAAGkBAABqAQAAawEAAGwBAABtAQAAbgEAAG8BAABwAQAAcQEAAHIBAABzAQAAdAEAAHUBAAB2AQAAdwEAAHgBAAB5AQAAegEAAHsBAAB8AQAAfQEAAH4BAAB/AQAAgAEAAIEBAACCAQAAgwEAAIQBAACFAQAAhgEAAIcBAACIAQAAiQEAAIoBAACLAQAAjAEAAI0BAACOAQAAjwEAAJABAACRAQAAkgEAAJMBAACUAQAAlQEAAJYBAACXAQAAmAEAAJkBAACaAQAAmwEAAJwBAACdAQAAngEAAJ8BAACgAQAAoQEAAKIBAACjAQAApAEAAKUBAACmAQAApwEAAKgBAACpAQAAqgEAAKsBAACsAQAArQEAAK4BAACvAQAAsAEAALEBAACyAQAAswEAALQBAAC1AQAAtgEAALcBAAC4AQAAuQEAALoBAAC7AQAAvAEAAL0BAAC+AQAAvwEAAMABAADBAQAAwgEAAMMBAADEAQAAxQEAAMYBAADHAQAAyAEAAMkBAADKAQAAywEAAMwBAADNAQAAzgEAAM8BAADQAQAA0QEAANIBAADTAQAA1AEAANUBAADWAQAA1wEAANgBAADZAQAA2gEAANsBAADcAQAA3QEAAN4BAADfAQAA4AEAAOEBAADiAQAA4wEAAOQBAADlAQAA5gEAAOcBAADoAQAA6QEAAOoBAADrAQAA7AEAAO0BAADuAQAA7wEAAPABAADxAQAA8gEAAPMBAAD0AQAA9QEAAPYBAAD3AQAA+AEAAPkBAAD6AQAA+wEAAPwBAAD9AQAA/gEAAP8BAAAAAgAAAQIAAAICAAADAgAABAIAAAUCAAAGAgAABwIAAAgCAAAJAgAACgIAAAsCAAAMAgAADQIAAA4CAAAPAgAAEAIAABECAAASAgAAEwIAABQCAAAVAgAAFgIAABcCAAAYAgAAGQIAABoCAAAbAgAAHAIAAB0CAAAeAgAAHwIAACACAAAhAgAAIgIAACMCAAAkAgAAJQIAACYCAAAnAgAAKAIAACkCAAAqAgAAKwIAACwCAAAtAgAALgIAAC8CAAAwAgAAMQIAADICAAAzAgAANAIAADUCAAA2AgAANwIAADgCAAA5AgAAOgIAADsCAAA8AgAAPQIAAD4CAAA/AgAAQAIAAEECAABCAgAAQwIAAEQCAABFAgAARgIAAEcCAABIAgAASQIAAEoCAABLAgAATAIAAE0CAABOAgAATwIAAFACAABRAgAAUgIAAFMCAABUAgAAVQIAAFYCAABXAgAAWAIAAFkCAABaAgAAWwIAAFwCAABdAgAAXgIAAF8CAABgAgAAYQIAAGICAABjAgAAZAIAAGUCAABmAgAAZwIAAGgCAABpAgAAagIAAGsCAABsAgAAbQIAAG4CAABvAgAAcAIAAHECAAByAgAAcwIAAHQCAAB1AgAAdgIAAHcCAAB4AgAAeQIAAHoCAAB7AgAAfAIAAH0CAAB+AgAAfwIAAIACAACBAgAAggIAAIMCAACEAgAAhQIAAIYCAACHAgAAiAIAAIkCAACKAgAAiwIAAIwCAACNAgAAjgIAAI8CAACQAgAAkQIAAJICAACTAgAAlAIAAJUCAACWAgAAlwIAAJgCAACZAgAAmgIAAJsCAACcAgAAnQIAAJ4CAACfAgAAoAIAAKECAACiAgAAowIAAKQCAAClAgAApgIAAKcCAACoAgAAqQIAAKoCAACrAgAArAIAAK0CAACuAgAArwIAALACAACxAgAAsgIAALMCAAC0AgAAtQIAALYCAAC3AgAAuAIAALkCAAC6AgAAuwIAALwCAAC9AgAAvgIAAL8CAADAAgAAwQIAAMICAADDAgAAxAIAAMUCAADGAgAAxwIAAMgCAADJAgAAygIAAMsCAADMAgAAzQIAAM4CAADPAgAA0AIAANECAADSAgAA0wIAANQCAADVAgAA1gIAANcCAADYAgAA2QIAANoCAADbAgAA3AIAAN0CAADeAgAA3wIAAOACAADhAgAA4gIAAOMCAADkAgAA5QIAAOYCAADnAgAA6AIAAOkCAADqAgAA6wIAAOwCAADtAgAA7gIAAO8CAADwAgAA8QIAAPICAADzAgAA9AIAAPUCAAD2AgAA9wIAAPgCAAD5AgAA+gIAAPsCAAD8AgAA/QIAAP4CAAD/AgAAAAMAAAEDAAACAwAAAwMAAAQDAAAFAwAABgMAAAcDAAAIAwAACQMAAAoDAAALAwAADAMAAA0DAAAOAwAADwMAABADAAARAwAAEgMAABMDAAAUAwAAFQMAABYDAAAXAwAAGAMAABkDAAAaAwAAGwMAABwDAAAdAwAAHgMAAB8DAAAgAwAAIQMAACIDAAAjAwAAJAMAACUDAAAmAwAAJwMAACgDAAApAwAAKgMAACsDAAAsAwAALQMAAC4DAAAvAwAAMAMAADEDAAAyAwAAMwMAADQDAAA1AwAANgMAADcDAAA4AwAAOQMAADoDAAA7AwAAPAMAAD0DAAA+AwAAPwMAAEADAABBAwAAQgMAAEMDAABEAwAARQMAAEYDAABHAwAASAMAAEkDAABKAwAASwMAAEwDAABNAwAATgMAAE8DAABQAwAAUQMAAFIDAABTAwAAVAMAAFUDAABWAwAAVwMAAFgDAABZAwAAWgMAAFsDAABcAwAAXQMAAF4DAABfAwAAYAMAAGEDAABiAwAAYwMAAGQDAABlAwAAZgMAAGcDAABoAwAAaQMAAGoDAABrAwAAbAMAAG0DAABuAwAAbwMAAHADAABxAwAAcgMAAHMDAAB0AwAAdQMAAHYDAAB3AwAAeAMAAHkDAAB6AwAAewMAAHwDAAB9AwAAfgMAAH8DAACAAwAAgQMAAIIDAACDAwAAhAMAAIUDAACGAwAAhwMAAIgDAACJAwAAigMAAIsDAACMAwAAjQMAAI4DAACPAwAAkAMAAJEDAACSAwAAkwMAAJQDAACVAwAAlgMAAJcDAACYAwAAmQMAAJoDAACbAwAAnAMAAJ0DAACeAwAAnwMAAKADAAChAwAAogMAAKMDAACkAwAApQMAAKYDAACnAwAAqAMAAKkDAACqAwAAqwMAAKwDAACtAwAArgMAAK8DAACwAwAAsQMAALIDAACzAwAAtAMAALUDAAC2AwAAtwMAALgDAAC5AwAAugMAALsDAAC8AwAAvQMAAL4DAAC/AwAAwAMAAMEDAADCAwAAwwMAAMQDAADFAwAAxgMAAMcDAADIAwAAyQMAAMoDAADLAwAAzAMAAM0DAADOAwAAzwMAANADAADRAwAA0gMAANMDAADUAwAA1QMAANYDAADXAwAA2AMAANkDAADaAwAA2wMAANwDAADdAwAA3gMAAN8DAADgAwAA4QMAAOIDAADjAwAA5AMAAOUDAADmAwAA5wMAAOgDAADpAwAA6gMAAOsDAADsAwAA7QMAAO4DAADvAwAA8AMAAPEDAADyAwAA8wMAAPQDAAD1AwAA9gMAAPcDAAD4AwAA+QMAAPoDAAD7AwAA/AMAAP0DAAD+AwAA/wMAAAAEAAABBAAAAgQAAAMEAAAEBAAABQQAAAYEAAAHBAAACAQAAAkEAAAKBAAACwQAAAwEAAANBAAADgQAAA8EAAAQBAAAEQQAABIEAAATBAAAFAQAABUEAAAWBAAAFwQAABgEAAAZBAAAGgQAABsEAAAcBAAAHQQAAB4EAAAfBAAAIAQAACEEAAAiBAAAIwQAACQEAAAlBAAAJgQAACcEAAAoBAAAKQQAACoEAAArBAAALAQAAC0EAAAuBAAALwQAADAEAAAxBAAAMgQAADMEAAA0BAAANQQAADYEAAA3BAAAOAQAADkEAAA6BAAAOwQAADwEAAA9BAAAPgQAAD8EAABABAAAQQQAAEIEAABDBAAARAQAAEUEAABGBAAARwQAAEgEAABJBAAASgQAAEsEAAA="}}
  - name: total/reduction_indices
    op: Const
    attr:
      dtype: DT_INT32
      value: {tensor: {dtype: DT_INT32, tensor_shape: [1], int_val: [0]}}
  - name: total
    op: Sum
    input: [Const, total/reduction_indices]
    attr:
      T: DT_INT32
      Tidx: DT_INT32
      keep_dims: false
  - name: bytes
    op: Const
    attr:
      dtype: DT_STRING
      value: {tensor: {dtype: DT_STRING, tensor_shape: [], string_val: [!!binary "/wB0ZXh0"]}}
  - name: Sub
    op: Sub
    input: [w/read, x]
    attr:
      T: DT_FLOAT
  - name: Square
    op: Square
    input: [Sub]
    attr:
      T: DT_FLOAT
  - name: gradients/OnesLike
    op: OnesLike
    input: [Square]
    attr:
      T: DT_FLOAT
  - name: gradients/Square_grad/Mul/y
    op: Const
    attr:
      dtype: DT_FLOAT
      value: {tensor: {dtype: DT_FLOAT, tensor_shape: [], float_val: [2.0]}}
  - name: gradients/Square_grad/Mul
    op: Mul
    input: [Sub, gradients/Square_grad/Mul/y]
    attr:
      T: DT_FLOAT
  - name: gradients/Square_grad/Mul_1
    op: Mul
    input: [gradients/OnesLike, gradients/Square_grad/Mul]
    attr:
      T: DT_FLOAT
  - name: optimizer/w/Const
    op: Const
    attr:
      dtype: DT_FLOAT
      value: {tensor: {dtype: DT_FLOAT, tensor_shape: [], float_val: [0.25]}}
  - name: optimizer/w/ResourceApplyGradientDescent
    op: ResourceApplyGradientDescent
    input: [w, optimizer/w/Const, gradients/Square_grad/Mul_1]
    attr:
      T: DT_FLOAT
      use_locking: false
  - name: optimizer
    op: NoOp
    input: ["^optimizer/w/ResourceApplyGradientDescent"]
  - name: step
    op: NoOp
    input: ["^optimizer"]
  - name: init
    op: NoOp
    input: ["^w/Assign"]
  - name: init_1
    op: NoOp
    input: ["^init"]
library:
  function:
    - signature:
        name: function_while_body_16
        input_arg:
          - name: argument_0
            type: DT_INT32
          - name: argument_1
            type: DT_FLOAT
        output_arg:
          - name: result_0
            type: DT_INT32
          - name: result_1
            type: DT_FLOAT
      node_def:
        - name: while/AddV2/y
          op: Const
          attr:
            dtype: DT_INT32
            value: {tensor: {dtype: DT_INT32, tensor_shape: [], int_val: [1]}}
        - name: while/AddV2
          op: AddV2
          input: [argument_0, "while/AddV2/y:output:0"]
          attr:
            T: DT_INT32
        - name: while/Square
          op: Square
          input: [argument_1]
          attr:
            T: DT_FLOAT
      ret:
        result_0: "while/AddV2:z:0"
        result_1: "while/Square:y:0"
    - signature:
        name: function_while_cond_22
        input_arg:
          - name: argument_0
            type: DT_INT32
          - name: argument_1
            type: DT_FLOAT
        output_arg:
          - name: result_0
            type: DT_BOOL
      node_def:
        - name: while/condition/Less/y
          op: Const
          attr:
            dtype: DT_INT32
            value: {tensor: {dtype: DT_INT32, tensor_shape: [], int_val: [3]}}
        - name: while/condition/Less
          op: Less
          input: [argument_0, "while/condition/Less/y:output:0"]
          attr:
            T: DT_INT32
      ret:
        result_0: "while/condition/Less:z:0"
    - signature:
        name: function_cond_false_43
        input_arg:
          - name: argument_0
            type: DT_FLOAT
        output_arg:
          - name: result_0
            type: DT_FLOAT
      node_def:
        - name: cond/else/Identity
          op: Identity
          input: [argument_0]
          attr:
            T: DT_FLOAT
      ret:
        result_0: "cond/else/Identity:output:0"
    - signature:
        name: function_cond_true_40
        input_arg:
          - name: argument_0
            type: DT_FLOAT
        output_arg:
          - name: result_0
            type: DT_FLOAT
      node_def:
        - name: cond/then/Neg
          op: Neg
          input: [argument_0]
          attr:
            T: DT_FLOAT
      ret:
        result_0: "cond/then/Neg:y:0"
versions:
  producer: 2129
