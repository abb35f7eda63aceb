package receipt

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/liop/liop/shared/identity"
)

// A receipt is the unpadded base64url of a head and a 64-byte signature. The head is
//
//	version (1 byte), public key (32), Unix time (uvarint),
//	parameters' hash, nonce, snapshot, policy (each after its uvarint length).
//
// The signature is over domain and the seal, which is the SHA-512 of the head
// and of the answer's other members. Assistants pay for each character, so the
// receipt leaves out what a verifier can work out: the seal, the image id and
// the hash of the result.
const (
	version = 1
	domain  = "liop receipt\x00"
)

var encoding = base64.RawURLEncoding

// A Journal is what a valid receipt states.
type Journal struct {
	// Signer is the peer id of the node that signed.
	Signer string `json:"signer"`
	// ImageID is the hex SHA-256 of the program's trimmed body.
	ImageID string `json:"image_id"`
	// ParamsHash is the SHA-256 of the parameters in RFC 8785 form, or empty if there were none.
	ParamsHash []byte `json:"params_hash,omitempty"`
	Nonce      []byte `json:"nonce,omitempty"`
	// Snapshot names the state of the table that was read.
	Snapshot string `json:"snapshot"`
	Policy   string `json:"policy"`
	// Time is by the node's clock.
	Time time.Time `json:"time"`
}

func encodeHead(key *identity.Key, s Statement) []byte {
	public, _ := key.Libp2p().GetPublic().Raw() // an Ed25519 key always has raw bytes
	head := append([]byte{version}, public...)
	head = binary.AppendUvarint(head, uint64(s.Time.Unix()))
	for _, field := range [][]byte{hashParams(s.Params), s.Nonce, []byte(s.Snapshot), []byte(s.Policy)} {
		head = appendField(head, field)
	}
	return head
}

func appendField(dst, field []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

func decodeReceipt(text string) (j *Journal, head, signature []byte, err error) {
	raw, err := encoding.DecodeString(text)
	// The decoder overlooks line breaks and spare bits; a receipt has one spelling.
	if err == nil && len(raw) > 0 && encoding.EncodeToString(raw) == text {
		if raw[0] != version {
			return nil, nil, nil, refuse("zk_receipt has version %d, and this release reads version %d", raw[0], version)
		}
		split := max(0, len(raw)-ed25519.SignatureSize)
		if j, ok := decodeHead(raw[:split]); ok {
			return j, raw[:split], raw[split:], nil
		}
	}
	return nil, nil, nil, refuse("zk_receipt is missing, cut short or damaged")
}

func decodeHead(head []byte) (*Journal, bool) {
	const keyEnd = 1 + ed25519.PublicKeySize
	if len(head) < keyEnd {
		return nil, false
	}
	public, err := crypto.UnmarshalEd25519PublicKey(head[1:keyEnd])
	if err != nil {
		return nil, false
	}
	signer, err := peer.IDFromPublicKey(public)
	seconds, n := binary.Uvarint(head[keyEnd:])
	if err != nil || n <= 0 {
		return nil, false
	}
	rest := head[keyEnd+n:]
	var fields [4][]byte
	for i := range fields {
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > uint64(len(rest)-n) {
			return nil, false
		}
		end := n + int(size)
		fields[i], rest = rest[n:end:end], rest[end:]
	}
	return &Journal{
		Signer:     signer.String(),
		ParamsHash: fields[0],
		Nonce:      fields[1],
		Snapshot:   string(fields[2]),
		Policy:     string(fields[3]),
		Time:       time.Unix(int64(seconds), 0).UTC(),
	}, len(rest) == 0
}

func signedMessage(head []byte, m *members) []byte {
	journal := appendField(nil, head)
	for i, value := range m {
		if i != memberReceipt {
			journal = appendField(journal, normalize(value))
		}
	}
	seal := sha512.Sum512(journal)
	return append([]byte(domain), seal[:]...)
}

// hashParams hashes what a program would see, however the JSON is spelled: the
// last of duplicate keys wins, and numbers are doubles.
func hashParams(params json.RawMessage) []byte {
	if len(params) == 0 {
		return nil
	}
	canonical := jsontext.Value(params)
	var value any
	if json.Unmarshal(params, &value) == nil {
		// Neither can fail on what Unmarshal produced.
		canonical, _ = json.Marshal(value)
		_ = canonical.Canonicalize()
	} else {
		canonical = normalize(params)
	}
	if text := string(canonical); text == "null" || text == "{}" {
		return nil
	}
	sum := sha256.Sum256(canonical)
	return sum[:]
}
