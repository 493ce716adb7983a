package batch

import (
	"bytes"
	"io"
	"net"
	"testing"
	"time"
)

// pipe returns a connection with so many requests, and its client's end. Each write reaches the client as one read.
func pipe(requests int32) (*Conn, net.Conn) {
	server, client := net.Pipe()
	conn := &Conn{Conn: server}
	conn.Requests.Store(requests)
	return conn, client
}

func TestEveryByteArrivesInOrderHoweverBusyTheConnection(t *testing.T) {
	conn, client := pipe(0)
	var sent bytes.Buffer
	go func() {
		defer conn.Close()
		for i := range 2000 {
			conn.Requests.Store(int32(i % (3 * busy)))
			p := bytes.Repeat([]byte{byte(i)}, 1+i*i%(capacity/8))
			if sent.Write(p); i%500 == 0 {
				p = append(p, make([]byte, 2*capacity)...)
				sent.Write(make([]byte, 2*capacity))
			}
			if _, err := conn.Write(p); err != nil {
				t.Error(err)
			}
		}
		conn.flush() // Close would give a slow machine too little time
	}()
	if got, err := io.ReadAll(client); err != nil || !bytes.Equal(got, sent.Bytes()) {
		t.Errorf("got %d bytes of %d, or in another order: %v", len(got), sent.Len(), err)
	}
}

func TestOnlyABusyConnectionGathersItsWrites(t *testing.T) {
	for requests, want := range map[int32]string{busy - 1: "a", busy: "abc"} {
		conn, client := pipe(requests)
		go func() {
			for _, text := range []string{"a", "b", "c"} {
				_, _, _ = conn.write([]byte(text))
			}
			conn.flush()
		}()
		got := make([]byte, 10)
		if n, err := client.Read(got); err != nil || string(got[:n]) != want {
			t.Errorf("with %d requests the first read is %q, %v; want %q", requests, got[:n], err, want)
		}
		client.Close()
	}
}

func TestAClientThatDoesNotReadBlocksTheWriterButNotClose(t *testing.T) {
	conn, _ := pipe(busy)
	written := make(chan int)
	go func() {
		total := 0
		for n, err := 0, error(nil); err == nil; total += n {
			n, err = conn.Write(make([]byte, 1000))
		}
		written <- total
	}()
	time.Sleep(20 * time.Millisecond)
	if err := conn.Close(); err != nil {
		t.Error(err)
	}
	if total := <-written; total > capacity {
		t.Errorf("%d bytes were taken", total)
	}
}
