// The C++ operators on Values.
#include "engine/math.h"

namespace engine {

using internal::ConcreteOperand;
using internal::SymbolicOperand;

Value operator-(const SymbolicOperand& x) { return negative(x); }
Value operator!(const SymbolicOperand& x) { return logical_not(x); }

Value operator+(const SymbolicOperand& x, const Operand& y) { return add(x, y); }
Value operator-(const SymbolicOperand& x, const Operand& y) { return subtract(x, y); }
Value operator*(const SymbolicOperand& x, const Operand& y) { return multiply(x, y); }
Value operator/(const SymbolicOperand& x, const Operand& y) { return divide(x, y); }
Value operator%(const SymbolicOperand& x, const Operand& y) { return floormod(x, y); }
Value operator<(const SymbolicOperand& x, const Operand& y) { return less(x, y); }
Value operator<=(const SymbolicOperand& x, const Operand& y) { return less_equal(x, y); }
Value operator>(const SymbolicOperand& x, const Operand& y) { return greater(x, y); }
Value operator>=(const SymbolicOperand& x, const Operand& y) { return greater_equal(x, y); }
Value operator&&(const SymbolicOperand& x, const SymbolicOperand& y) { return logical_and(x, y); }
Value operator||(const SymbolicOperand& x, const SymbolicOperand& y) { return logical_or(x, y); }
Value operator+(const ConcreteOperand& x, const SymbolicOperand& y) { return add(x, y); }
Value operator-(const ConcreteOperand& x, const SymbolicOperand& y) { return subtract(x, y); }
Value operator*(const ConcreteOperand& x, const SymbolicOperand& y) { return multiply(x, y); }
Value operator/(const ConcreteOperand& x, const SymbolicOperand& y) { return divide(x, y); }
Value operator%(const ConcreteOperand& x, const SymbolicOperand& y) { return floormod(x, y); }
Value operator<(const ConcreteOperand& x, const SymbolicOperand& y) { return less(x, y); }
Value operator<=(const ConcreteOperand& x, const SymbolicOperand& y) { return less_equal(x, y); }
Value operator>(const ConcreteOperand& x, const SymbolicOperand& y) { return greater(x, y); }
Value operator>=(const ConcreteOperand& x, const SymbolicOperand& y) { return greater_equal(x, y); }

}  // namespace engine
