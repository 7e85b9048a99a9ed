"""Time and size beside the peers, on equal threads, trees and leaf sizes."""
