"""What all inference shares: fits that succeed or raise, the test statistic, and doubts."""
