module com.example {
  requires org.cherijni;
}
