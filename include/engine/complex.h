// Making complex numbers and taking them apart. Arithmetic on them is that of math.h, where `abs` gives the modulus.
#pragma once

#include <string_view>

#include "engine/operand.h"

namespace engine {

/// `real + i * imag`, which broadcast: complex64 from float32, and complex128 from float64.
Value make_complex(const Operand& real, const Operand& imag, std::string_view name = {});
/// The real part. A real number is its own.
Value real(const Operand& z, std::string_view name = {});
/// The imaginary part, which is 0 for a real number.
Value imag(const Operand& z, std::string_view name = {});
/// The conjugate. A real number is its own.
Value conj(const Operand& z, std::string_view name = {});
/// The argument, from -pi to pi. At 0 its gradient is 0, like that of `abs`.
Value angle(const Operand& z, std::string_view name = {});
/// The conjugate transpose of the last two axes.
Value adjoint(const Operand& matrices, std::string_view name = {});

}  // namespace engine
