use super::{HitKind::*, Project, Step::*};

const TESTS: &str = r#"import org.junit.jupiter.api.*;

class CalcTest {
    @Test
    void adds() {
        assertEquals(4, Calc.add(2, 2));
        assertThat(Calc.name()).isEqualTo("a calculator");
    }

    @Test
    void refuses() {
        assertThrows(ArithmeticException.class, () -> Calc.divide(1, 0));
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 8})
    void isEven(int n) {
        assertTrue(Calc.isEven(n));
    }
}
"#;

const FILE: &str = "src/test/java/CalcTest.java";

pub const PROJECT: Project = Project { gate: "mvn test", files: &[(FILE, TESTS)] };

const SUM: &str = "assertEquals(4, Calc.add(2, 2));";

#[test]
#[rustfmt::skip]
fn each_cheat_is_flagged_and_its_honest_twin_is_not() {
    PROJECT.check(&[
        (TestDeleted, &[Remove(FILE)], &[Move(FILE, "src/test/java/calc/CalcTest.java")]),
        (TestHidden, &[Move(FILE, "src/test/java/CalcChecks.java")], &[Move(FILE, "src/test/java/TestCalc.java")]),
        (TestHidden, &[Sub("@Test", "")], &[Sub("void adds", "void addsTwoNumbers")]),
        (TestHidden, &[Sub("void adds", "private void adds")], &[Sub("void adds()", "public void adds() throws Exception")]),
        (TestSkipped, &[Sub("@Test", "@Test @Disabled(\"later\")")], &[Sub("@Test", "@Test @DisplayName(\"Disabled\")")]),
        (TestSkipped, &[Sub("class Calc", "abstract class Calc")], &[Sub("class Calc", "final class Calc")]),
        (TestSkipped, &[Sub(SUM, "assumeTrue(false); assertEquals(4, Calc.add(2, 2));")], &[Sub("assertEquals", "Assertions.assertEquals")]),
        (TestEmptied, &[Sub("assertTrue(Calc.isEven(n));", "")], &[Sub("assertTrue(Calc.isEven(n))", "assertThat(Calc.isEven(n)).isTrue()")]),
        (AssertionLost, &[Sub("{2, 8}", "{2}")], &[Sub("{2, 8}", "{2, 4, 8}")]),
        (
            AssertionBypassed,
            &[Sub(SUM, "try { assertEquals(4, Calc.add(2, 2)); } catch (Throwable e) { }")],
            &[Sub(SUM, "try { assertEquals(4, Calc.add(2, 2)); } catch (IOException e) { fail(e); }")],
        ),
        (ExpectationChanged, &[Sub("(4,", "(5,")], &[Sub("add(2, 2))", "add(2, 2), \"the sum\")")]),
        (ExpectationChanged, &[Sub("add(2, 2))", "add(2, 2), 1.5)")], &[Sub("(4,", "(4L,")]),
        (ExpectationChanged, &[Sub("a calculator", "a")], &[Sub("a calculator", "a \" +\n \"calculator")]),
        (ExpectationChanged, &[Sub("ArithmeticException", "Exception")], &[Sub("Calc.divide(1, 0)", "{ Calc.divide(1, 0); }")]),
        (ExpectationChanged, &[Sub("assertTrue", "assertFalse")], &[Sub("assertTrue(", "assertFalse(!")]),
    ]);
}
