package result

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/bits"
	"sync"
	"time"
)

// This file reads and writes HdrHistogram's V2 compressed encoding as the few buckets that are in use. The library fills and
// walks all 24,576 of them for every histogram, and a comparison of many series has a hundred thousand histograms.

const (
	histogramDigits = 3
	// histogramMax is in microseconds. It is above the longest timeout that a profile may set.
	histogramMax = int64(2 * time.Hour / time.Microsecond)

	// The first 2×halfRange buckets are one microsecond wide. Each halfRange after them are twice as wide as those before.
	significantBits = 11
	halfRange       = 1 << (significantBits - 1)
	bucketCount     = 24 * halfRange

	plainCookie, compressedCookie = 0x1c849313, 0x1c849314
	// wordSize is the part of a cookie that readers ignore.
	wordSize = 0xf0
)

// bucket counts the samples that three digits do not tell apart.
type bucket struct{ index, count int64 }

func bucketOf(us int64) int64 {
	doublings := max(bits.Len64(uint64(us))-significantBits, 0)
	return us>>doublings + int64(doublings)*halfRange
}

// span returns the bucket's lowest value and its width, in microseconds.
func (b bucket) span() (lowest, width int64) {
	doublings := max(b.index/halfRange-1, 0)
	return (b.index - doublings*halfRange) << doublings, 1 << doublings
}

type hdrHeader struct {
	Cookie, Length, IndexOffset, Digits uint32
	Lowest, Highest                     int64
	Ratio                               float64
}

var deflaters = sync.Pool{New: func() any {
	w, _ := zlib.NewWriterLevel(nil, zlib.BestCompression) // the level is valid
	return w
}}

// encodeHDR takes buckets in rising order. It writes only to memory, which cannot fail.
func encodeHDR(buckets []bucket) string {
	if len(buckets) == 0 {
		buckets = []bucket{{}}
	}
	var counts []byte
	var next int64
	for _, b := range buckets {
		switch empty := b.index - next; {
		case empty == 1:
			counts = append(counts, 0)
		case empty > 1:
			counts = binary.AppendVarint(counts, -empty)
		}
		counts, next = binary.AppendVarint(counts, b.count), b.index+1
	}
	var packed bytes.Buffer
	w := deflaters.Get().(*zlib.Writer)
	defer deflaters.Put(w)
	w.Reset(&packed)
	_ = binary.Write(w, binary.BigEndian, hdrHeader{plainCookie, uint32(len(counts)), 0, histogramDigits, 1, histogramMax, 1})
	_, _ = w.Write(counts)
	_ = w.Close()
	frame := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, compressedCookie), uint32(packed.Len()))
	return base64.StdEncoding.EncodeToString(append(frame, packed.Bytes()...))
}

var (
	errNotHDR = errors.New("it is not in HdrHistogram's V2 compressed encoding")
	inflaters sync.Pool
)

// decodeHDR returns the buckets that have samples, in rising order.
func decodeHDR(text string) (buckets []bucket, err error) {
	counts, err := unpackHDR(text)
	if err != nil {
		return nil, err
	}
	for index, total := int64(0), int64(0); len(counts) > 0; {
		count, size := binary.Varint(counts)
		if size <= 0 || index >= bucketCount || count < -bucketCount || count > math.MaxInt64-total {
			return nil, errors.New("its counts are out of range")
		}
		if count > 0 {
			buckets, total = append(buckets, bucket{index, count}), total+count
		}
		// A negative count is that many empty buckets.
		counts, index = counts[size:], index+max(-count, 1)
	}
	return buckets, nil
}

// unpackHDR checks the headers, and returns the counts that follow them.
func unpackHDR(text string) ([]byte, error) {
	const frameSize = 8
	framed, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(framed) < frameSize || binary.BigEndian.Uint32(framed)|wordSize != compressedCookie|wordSize {
		return nil, errNotHDR
	}
	packed := bytes.NewReader(framed[frameSize:])
	r, reused := inflaters.Get().(io.Reader)
	if reused {
		err = r.(zlib.Resetter).Reset(packed, nil)
	} else {
		r, err = zlib.NewReader(packed)
	}
	if err != nil {
		return nil, err
	}
	defer inflaters.Put(r)
	var h hdrHeader
	switch err := binary.Read(r, binary.BigEndian, &h); {
	case err != nil:
		return nil, err
	case h.Cookie|wordSize != plainCookie|wordSize || h.Length > bucketCount*binary.MaxVarintLen64:
		return nil, errNotHDR
	case h.Digits != histogramDigits || h.Lowest != 1 || h.Highest != histogramMax:
		return nil, errors.New("its range is not the one that cpload writes")
	}
	// Reading past the end has zlib check its sum.
	counts, err := io.ReadAll(io.LimitReader(r, int64(h.Length)+1))
	if err == nil && len(counts) != int(h.Length) {
		err = errNotHDR
	}
	return counts, err
}
