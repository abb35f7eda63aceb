package main

import (
	"os"
	"strings"
	"testing"
)

// TestDatabases reads a table that each engine comes with.
func TestDatabases(t *testing.T) {
	for _, variable := range []string{"LIOP_TEST_POSTGRES", "LIOP_TEST_TRINO"} {
		t.Run(variable, func(t *testing.T) {
			t.Parallel()
			engine := os.Getenv(variable)
			if engine == "" && os.Getenv("CI") == "true" {
				t.Fatalf("%s is unset", variable)
			} else if engine == "" {
				t.Skipf("%s is unset; run scripts/engines start", variable)
			}
			table, want := engine+"?table=information_schema.sql_features", "is_supported"
			person := "feature_id"
			if strings.HasPrefix(engine, "trino") {
				table, person, want = engine+"?table=tpch.tiny.orders", "custkey", "orderstatus"
			}
			sh := newShell(t, silentNexus(t)).with("TABLE_URL=" + table)
			inspected := strings.Join(strings.Fields(sh.run("inspect", table, "--person", person)), " ")
			wantIn(t, inspected, "person you named it", want+" string data", "Margin on a count ±20")

			config := writeFile(t, "liop.yaml", "tables:\n- source: ${TABLE_URL}\n  name: live\n  policy: exact\n  person: "+person)
			node := sh.start("serve", "--config", config).initialize()
			wantEqual(t, node.analyze("analyze_live", countRows+" > 500"), "true")
			if told := node.ask("tools/list", nil) + node.stderr.String(); strings.Contains(told, table) {
				t.Errorf("the URL shows in:\n%s", told)
			}
		})
	}
}
