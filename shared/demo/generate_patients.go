package demo

import (
	"math"

	"github.com/liop/liop/shared/table"
)

var (
	bloodTypes      = []string{"O+", "A+", "B+", "O-", "A-", "AB+", "B-", "AB-"}
	bloodTypeShares = []float64{38, 34, 9, 7, 6, 3, 2, 1}
)

var conditions = [...]struct {
	name        string
	share, risk float64
	// The log of how the odds grow with ten years of age, five points of BMI, and smoking.
	byAge, byBMI, bySmoking float64
	medications             []string
}{
	{"Healthy", 44, 0, -0.2, -0.1, -0.2, nil},
	{"Hypertension", 20, 0.2, 0.3, 0.3, 0.2, []string{"Lisinopril", "Amlodipine", "Losartan"}},
	{"Diabetes Type 1", 4, 0.25, -0.1, 0, 0, []string{"Insulin", "Atorvastatin"}},
	{"Diabetes Type 2", 12, 0.25, 0.25, 0.7, 0.1, []string{"Metformin", "Glipizide", "Atorvastatin"}},
	{"Heart Disease", 6, 0.4, 0.5, 0.2, 1, []string{"Aspirin", "Atorvastatin", "Metoprolol"}},
	{"Asthma", 11, 0.1, -0.2, 0, 0.5, []string{"Albuterol", "Fluticasone"}},
}

// Patients returns synthetic medical records, the same ones for the same seed.
// Age, BMI and smoking drive the condition; age, smoking and the condition
// drive the risk score. Sex and blood type drive nothing.
func Patients(rows int, seed uint64) *table.Table {
	s, b := newSampler(seed), table.NewBuilder()
	var (
		id, name, email     = b.Column("id"), b.Column("name"), b.Column("email")
		age, sex, bloodType = b.Column("age"), b.Column("sex"), b.Column("bloodType")
		condition, risk     = b.Column("condition"), b.Column("riskScore")
		bmi, smoker         = b.Column("bmi"), b.Column("smoker")
		visit, medications  = b.Column("lastVisit"), b.Column("medications")
	)
	return generate(b, rows, func(i int) {
		years := math.Floor(48 * (s.Float64() + s.Float64()))
		mass := max(14, s.normal(24.5+years/24, 4.3))
		smoking := 0.0
		if years >= 16 && s.chance(0.17) {
			smoking = 1
		}
		var odds [len(conditions)]float64
		for j := range conditions {
			c := &conditions[j]
			odds[j] = c.share * math.Exp(c.byAge*(years-48)/10+c.byBMI*(mass-26.5)/5+c.bySmoking*smoking)
		}
		c := &conditions[s.pick(odds[:])]

		id.TextBytes(s.serial("PAT-", i, 7, ""))
		name.TextBytes(s.fullName())
		email.TextBytes(s.serial("p", i, 0, "@mail.invalid"))
		age.Number(years)
		sex.Text([]string{"F", "M"}[s.IntN(2)])
		bloodType.Text(bloodTypes[s.pick(bloodTypeShares)])
		condition.Text(c.name)
		risk.Number(roundTo(min(1, max(0, s.normal(0.09+c.risk+years/300+0.08*smoking, 0.1))), 3))
		if s.chance(0.95) {
			bmi.Number(roundTo(mass, 1))
		}
		smoker.Bool(smoking == 1)
		visit.Text(s.day())
		for _, medication := range c.medications {
			if s.chance(0.5) {
				medications.Items().Text(medication)
			}
		}
		medications.EndList()
	})
}
