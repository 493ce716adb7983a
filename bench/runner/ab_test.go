package runner

import (
	"slices"
	"testing"
)

func TestInterleavingIsSeededAndBalanced(t *testing.T) {
	order := interleave(20, 1)
	if !slices.Equal(order, interleave(20, 1)) || slices.Equal(order, interleave(20, 2)) {
		t.Error("the order does not follow the seed")
	}
	for pair := range slices.Chunk(order, 2) {
		if pair[0]+pair[1] != 1 {
			t.Fatalf("unbalanced: %v", order)
		}
	}
}
