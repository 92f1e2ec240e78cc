package diag

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// FindClosestName returns the candidate with the smallest edit distance from name, or "" if none is close.
func FindClosestName(name string, candidates []string) string {
	const maxLength = 200
	name = NormalizeName(name)
	closestName := ""
	bestDistance := min(3, (len(name)+2)/3) + 1
	if len(name) > maxLength {
		return ""
	}
	for _, candidate := range candidates {
		if len(candidate) > maxLength {
			continue
		}
		distance := levenshtein.ComputeDistance(name, NormalizeName(candidate))
		if distance == 2 && IsAnagram(name, NormalizeName(candidate)) {
			distance = 1 // a transposition
		}
		if distance < bestDistance && distance < len(name) {
			closestName = candidate
			bestDistance = distance
		}
	}
	return closestName
}

// IsAnagram reports whether a and b have the same bytes in any order.
func IsAnagram(a, b string) bool {
	sortedA, sortedB := []byte(a), []byte(b)
	slices.Sort(sortedA)
	slices.Sort(sortedB)
	return slices.Equal(sortedA, sortedB)
}

// NormalizeName returns the form in which names are compared: lowercase, without surrounding whitespace.
func NormalizeName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
