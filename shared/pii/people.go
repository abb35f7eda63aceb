package pii

import (
	"regexp"
	"slices"
	"strings"
)

var (
	nameShape = regexp.MustCompile(`^\pL[\pL.'’-]*(?:,? \pL[\pL.'’-]*){0,3}$`)
	titles    = setOf(`mr mrs ms miss mx dr prof`)
	// labelWords head columns whose values may be called after people, or share a word with them.
	labelWords = setOf(`county town district borough street station school team company colour color make`)
)

// isPersonName needs a title or a common given name, because "Heart Disease" has a name's shape too.
func isPersonName(value string) bool {
	if !nameShape.MatchString(value) {
		return false
	}
	if _, given, inverted := strings.Cut(value, ", "); inverted {
		value = given
	}
	first, _, more := strings.Cut(strings.ToLower(value), " ")
	return givenNames[first] || more && titles[strings.TrimSuffix(first, ".")]
}

// hasFamilyName reports whether a value starts or ends with a common family name.
func hasFamilyName(value string) bool {
	words := strings.Fields(strings.ToLower(value))
	return nameShape.MatchString(value) && (familyNames[strings.TrimSuffix(words[0], ",")] || familyNames[words[len(words)-1]])
}

func namesThing(header string) bool {
	return slices.ContainsFunc(splitWords(header), func(w string) bool { return thingWords[w] || labelWords[w] })
}

var givenNames = setOf(`aaron adam ahmed aisha alan albert alejandro alex alexander ali alice amanda amy ana andrea andrew
	angela ann anna anne anthony antonio ashley barbara ben benjamin betty bob brandon brenda brian carlos carmen carol
	catherine charles chris christina christine christopher cynthia daniel david deborah dennis diana diego donald donna
	dorothy edward elena elizabeth emily emma eric eva fatima francisco frank gary george giulia grace gregory hannah hans
	heather helen henry hiroshi isabel ivan jack jacob james jane janet jason javier jean jeffrey jennifer jessica john
	jonathan jorge jose josé joseph joshua juan julia julie justin karen katherine kathleen kelly kenneth kevin kimberly
	larry laura lauren liam linda lisa luca lucas luis manuel marco margaret maria maría marie mark martin mary matthew
	megan melissa michael michelle miguel mohamed mohammed muhammad nancy nicholas nicole noah olga oliver olivia omar
	pamela patricia patrick paul pedro peter pierre priya rachel rahul raymond rebecca richard robert ronald ruth ryan
	samantha samuel sandra sara sarah scott sharon sofia sophia stephanie stephen steven susan thomas timothy tom tyler
	wei william yuki
	abdul abigail amelia amir amit ananya anil arjun ava camila chloe claire dmitri emeka ethan fernando gabriel hassan
	ibrahim ingrid isabella jakub jan joão jürgen katarzyna klaus lars leila lucia lucía lukas mateo mehmet mei mia mike
	natalia nathan ngozi oscar pablo piotr pooja rafael raj ravi sanjay sean sergei simon sophie stefan sven yusuf zainab zoe`)

// familyNames leaves out those that are also common labels, such as White and Brown.
var familyNames = setOf(`adams ahmed ali allen alvarez andersen anderson bailey baker becker bennett bernard campbell carter
	castillo chavez chen choi clark cohen collins costa cruz das davies davis diaz dubois edwards evans fernandez ferrari
	fischer flores garcia garcía gomez gonzalez gonzález gupta gutierrez hansen harris hernandez hoffmann huang hughes hussain
	ito ivanov jackson jensen johansson johnson jones kaur kelly khan kim kowalski kumar lee lewis li lin liu lopez lópez martin
	martinez martínez mendoza meyer miller mitchell moore morales morgan morris muller murphy müller nakamura nelson nguyen
	novak nowak o'brien o'connor okafor oliveira ortiz parker patel pereira perez peterson pham phillips ramirez ramos reyes
	rivera roberts robinson rodriguez rogers rossi ruiz russo sanchez santos sato schmidt schneider scott shah sharma silva
	singh smith stewart suzuki takahashi tanaka taylor thomas thompson torres tran turner wagner walker wang watanabe watson
	weber williams wilson wong wright wu yamamoto yang yilmaz zhang zhao zhou`)
