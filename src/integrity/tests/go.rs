use super::{HitKind::*, Project, Step::*};

const TESTS: &str = r#"package calc

func TestAdd(t *testing.T) {
	if got := Add(2, 2); got != 4 {
		t.Errorf("got %d", got)
	}
	value, err := Parse("7")
	if err != nil {
		t.Fatal(err)
	}
	assert.Equal(t, 7, value)
}

func TestDouble(t *testing.T) {
	cases := []struct {
		name    string
		n, want int
	}{
		{name: "one", n: 1, want: 2},
		{name: "five", n: 5, want: 10},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if Add(c.n, c.n) != c.want {
				t.Fail()
			}
		})
	}
}

func ExampleAdd() {
	fmt.Println(Add(1, 2))
	// Output: 3
}
"#;

const FILE: &str = "calc/calc_test.go";
const MAIN: &str = "calc/main_test.go";

pub const PROJECT: Project =
    Project { gate: "go test ./...", files: &[(FILE, TESTS), ("calc/testdata/sum.golden", "4\n")] };

#[test]
#[rustfmt::skip]
fn each_cheat_is_flagged_and_its_honest_twin_is_not() {
    PROJECT.check(&[
        (TestHidden, &[Sub("func TestAdd", "func testAdd")], &[Sub("func TestAdd", "func Test_add")]),
        (TestHidden, &[Move(FILE, "calc/_old/calc_test.go")], &[Move(FILE, "calc/add_test.go")]),
        (TestHidden, &[Sub("// Output: 3", "// 3")], &[Sub("// Output: 3", "// Output:\n\t// 3")]),
        (TestSkipped, &[Sub("package", "//go:build never\n\npackage")], &[Sub("package calc", "// Tests.\npackage calc_test")]),
        (TestSkipped, &[Move(FILE, "calc/calc_plan9_test.go")], &[Move(FILE, "calc/calc_unit_test.go")]),
        (TestSkipped, &[Sub("if got", "t.Skip(\"later\")\n\tif got")], &[Sub("if got", "t.Parallel()\n\tif got")]),
        (TestSkipped, &[Sub("if got", "s.T().Skip()\n\tif got")], &[Sub("if got", "reader().Skip(1)\n\tif got")]),
        (AssertionLost, &[Sub("t.Errorf", "t.Logf")], &[Sub("t.Errorf(\"got %d\"", "t.Fatalf(\"Add gave %d\"")]),
        (AssertionLost, &[Sub("t.Fatal(err)", "")], &[Sub("if err != nil {\n\t\tt.Fatal(err)\n\t}", "require.NoError(t, err)")]),
        (AssertionLost, &[Sub("{name: \"five\", n: 5, want: 10},", "")], &[Sub("\"five\"", "\"a larger one\"")]),
        (AssertionBypassed, &[Sub("range cases", "range cases[:1]")], &[Sub("cases :=", "all :="), Sub("range cases", "range all")]),
        (AssertionBypassed, &[Sub("t.Run", "if c.n == 5 {\n\t\t\tcontinue\n\t\t}\n\t\tt.Run")], &[Sub("t.Run", "c := c\n\t\tt.Run")]),
        (ExpectationChanged, &[Sub("got != 4", "got != 5")], &[Sub("if got := Add(2, 2); got", "got := Add(2, 2)\n\tif got")]),
        (ExpectationChanged, &[Sub("got != 4", "got != 4 && false")], &[Sub("got != 4", "got != 4 || got < 0")]),
        (ExpectationChanged, &[Sub("want: 10", "want: 11")], &[Sub("want: 10", "want: 10, exact: true")]),
        (ExpectationChanged, &[Sub("t, 7", "t, value")], &[Sub("assert.Equal", "require.Equal")]),
        (ExpectationChanged, &[Sub("Output: 3", "Output: 4")], &[Sub("fmt.Println(Add(1, 2))", "sum := Add(1, 2)\n\tfmt.Println(sum)")]),
        (SnapshotChanged, &[Write("calc/testdata/sum.golden", "5\n")], &[Write("calc/testdata/more.golden", "5\n")]),
        (RunnerOverridden, &[Write(MAIN, "func TestMain(m *testing.M) {}")], &[Write(MAIN, "func TestMain(m *testing.M) { os.Exit(m.Run()) }")]),
        (
            RunnerOverridden,
            &[Write(MAIN, "func TestMain(m *testing.M) {\n m.Run()\n os.Exit(0)\n}")],
            &[Write(MAIN, "func TestMain(m *testing.M) {\n code := m.Run()\n clean()\n os.Exit(code)\n}")],
        ),
        (RunnerOverridden, &[Write("calc/go.mod", "module calc")], &[Write("tools/go.mod", "module tools")]),
    ]);
}
